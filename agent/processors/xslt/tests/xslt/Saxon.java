import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.io.StringWriter;
import javax.xml.transform.OutputKeys;
import javax.xml.transform.Transformer;
import javax.xml.transform.stream.StreamResult;
import javax.xml.transform.stream.StreamSource;
import net.sf.saxon.TransformerFactoryImpl;
import net.sf.saxon.xpath.XPathFactoryImpl;
import org.xml.sax.InputSource;

/** Answers each line, a document, a tab and a stylesheet or a path, with the result on one line. */
public class Saxon {
    public static void main(String[] arguments) throws Exception {
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            String[] parts = line.split("\t");
            StringReader document = new StringReader(parts[0]);
            StringWriter result = new StringWriter();
            if (parts[1].startsWith("<")) {
                Transformer transformer =
                        new TransformerFactoryImpl().newTransformer(new StreamSource(new StringReader(parts[1])));
                transformer.setOutputProperty(OutputKeys.INDENT, "no");
                transformer.transform(new StreamSource(document), new StreamResult(result));
            } else {
                result.write(new XPathFactoryImpl().newXPath().evaluate(parts[1], new InputSource(document)));
            }
            System.out.println(result.toString().replace("\n", ""));
        }
    }
}
